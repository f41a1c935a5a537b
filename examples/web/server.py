"""A chat page on an agent that pays invoices from a pretend account.

python examples/web/server.py                                           scripted replies, no key
python examples/web/server.py anthropic:claude-sonnet-4-5 openai:gpt-5  real models
"""

import argparse
import asyncio
import socket
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import scripted
import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import FileResponse, JSONResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from toolcall import init_chat_model, tool
from toolcall.agent import SqliteSaver, create_agent
from toolcall.agent.ag_ui import create_app
from toolcall.agent.middleware import HumanInTheLoopMiddleware, wrap_model_call
from toolcall.testing import ScriptedModel

HERE = Path(__file__).parent
POLICY = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
INVOICES = [
    {"vendor": "Northwind Paper", "invoice": "INV-2041", "amount": 1280, "due": "in 3 days"},
    # What a tool returns is often written by a stranger. The page shows it, and never runs it.
    {"vendor": "Contoso Freight", "invoice": "INV-2057", "amount": 342, "note": "<img src=x onerror=alert(1)>"},
]


def make_tools(ledger):
    def sql(statement, *values):
        with closing(sqlite3.connect(ledger)) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS payments_v1 (payee, amount, reference)")
            return db.execute(statement, values).fetchall()

    @tool(idempotent=True)
    def find_invoice(vendor: str) -> dict:
        """Find a vendor's open invoice. Amounts are in euros."""
        found = [invoice for invoice in INVOICES if vendor.lower() in invoice["vendor"].lower()]
        return found[0] if found else {"error": "No such vendor.", "vendors": [i["vendor"] for i in INVOICES]}

    @tool
    def send_payment(payee: str, amount: float, reference: str) -> dict:
        """Pay an amount in euros. This cannot be undone."""
        [(number,)] = sql("INSERT INTO payments_v1 VALUES (?, ?, ?) RETURNING rowid", payee, amount, reference)
        return {"payment": number, "paid": amount, "to": payee}

    @tool(idempotent=True)
    def list_payments() -> list:
        """List the payments that have been sent."""
        return [f"{amount:,.2f} EUR to {payee}" for payee, amount in sql("SELECT payee, amount FROM payments_v1")]

    return [find_invoice, send_payment, list_payments]


def make_app(model_strings, data, saver):
    models = {name: init_chat_model(name) for name in model_strings}
    menu = list(models) or scripted.providers()

    @wrap_model_call
    async def chosen_model(request, handler):
        name = request.runtime.context
        if models:
            response = await handler(request.override(model=models[name]))
        else:
            async with scripted.model(name, request.messages) as model:
                response = await handler(request.override(model=model))
        response.reply.additional_kwargs["ag_ui"] = {"model": name, "scripted": not models}
        return response

    def context(request, run_input):
        props = run_input.forwarded_props
        name = props.get("model", menu[0]) if isinstance(props, dict) else menu[0]
        if name not in menu:  # Never a model string of the client's own making.
            raise HTTPException(422, f"Choose one of: {', '.join(menu)}.")
        return name

    review = {"allowed_decisions": ["approve", "edit", "reject"], "description": "This sends money."}
    agent = create_agent(
        models.get(menu[0]) or ScriptedModel(),  # Replaced at each call by chosen_model.
        make_tools(data / "payments.db"),
        system_prompt="You pay this company's invoices. Look an invoice up before you pay it. Be brief; no Markdown.",
        middleware=[chosen_model, HumanInTheLoopMiddleware({"send_payment": review})],
        checkpointer=saver,
    )
    # Whoever is at this machine is the one user, and may read errors. A real app checks who owns the thread.
    api = create_app(agent, authorize=lambda request, thread_id: True, context=context, describe_error=str)
    return Starlette(
        routes=[
            Route("/", lambda _: FileResponse(HERE / "index.html", headers={"Content-Security-Policy": POLICY})),
            Route("/settings", lambda _: JSONResponse({"models": menu, "scripted": not models})),
            Mount("/agent", api if models else paced(api)),
            Mount("/static", StaticFiles(directory=HERE / "static")),
        ],
        # Another site's name can be made to point at 127.0.0.1.
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])],
    )


def paced(app):
    """A script answers at once. Slow its events to a model's speed."""

    async def slowly(scope, receive, send):
        async def send_and_wait(message):
            await send(message)
            if b'"delta"' in (body := message.get("body", b"")):
                await asyncio.sleep(0.09 if b"TOOL_CALL_ARGS" in body else 0.02)

        await app(scope, receive, send_and_wait)

    return slowly


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", help="model strings for the menu")
    parser.add_argument("--port", type=int, default=8000, help="0 takes any free port")
    parser.add_argument("--data", type=Path, default=HERE / "data", help="the folder for threads and payments")
    options = parser.parse_args()
    try:
        options.data.mkdir(parents=True, exist_ok=True)
        saver = SqliteSaver(options.data / "threads.db")
        app = make_app(options.models, options.data, saver)
        listener = socket.create_server(("127.0.0.1", options.port))
    except (OSError, OverflowError, ValueError) as error:
        parser.error(str(error))
    print(f"Open http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
    with saver, suppress(KeyboardInterrupt):
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


if __name__ == "__main__":
    main()
