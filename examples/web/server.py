"""A chat page on an agent that pays invoices from a pretend account.

python examples/web/server.py                                           scripted replies, no key
python examples/web/server.py anthropic:claude-sonnet-5-6 openai:gpt-6.2-sol  real models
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
from toolcall.agent.middleware import HumanInTheLoopMiddleware, InterruptOnConfig, wrap_model_call
from toolcall.testing import ScriptedModel

HERE = Path(__file__).parent
POLICY = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
INVOICES = [
    {"vendor": "Northwind Paper", "invoice": "INV-2041", "amount": 1280, "due": "in 3 days"},
    # What a tool returns is often written by a stranger. The page shows it, and never runs it.
    {"vendor": "Contoso Freight", "invoice": "INV-2057", "amount": 342, "note": "<img src=x onerror=alert(1)>"},
]


def make_tools(ledger):
    """Return the agent's tools. Payments are rows in the SQLite file `ledger`."""

    def sql(statement, *values):
        with closing(sqlite3.connect(ledger)) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS payments_v1 (payee, amount, reference)")
            return db.execute(statement, values).fetchall()

    @tool(idempotent=True)
    def find_invoice(vendor: str) -> dict:
        """Find a vendor's open invoice. Amounts are in euros."""
        for invoice in INVOICES:
            if vendor.lower() in str(invoice["vendor"]).lower():
                return invoice
        vendors = [invoice["vendor"] for invoice in INVOICES]
        return {"error": "No such vendor.", "vendors": vendors}

    @tool
    def send_payment(payee: str, amount: float, reference: str) -> dict:
        """Pay an amount in euros. This cannot be undone."""
        [(number,)] = sql("INSERT INTO payments_v1 VALUES (?, ?, ?) RETURNING rowid", payee, amount, reference)
        return {"payment": number, "paid": amount, "to": payee}

    @tool(idempotent=True)
    def list_payments() -> list:
        """List the payments that have been sent."""
        rows = sql("SELECT payee, amount FROM payments_v1")
        return [f"{amount:,.2f} EUR to {payee}" for payee, amount in rows]

    return [find_invoice, send_payment, list_payments]


def make_agent(models, data, saver):
    """Return the agent. A run's context names the model to use: one of `models`, or a provider if that is empty."""

    @wrap_model_call
    async def chosen_model(request, handler):
        name = request.runtime.context
        if models:
            response = await handler(request.override(model=models[name]))
        else:
            async with scripted.model(name, request.messages) as model:
                response = await handler(request.override(model=model))
        # The page shows this above the reply.
        response.reply.additional_kwargs["ag_ui"] = {"model": name, "scripted": not models}
        return response

    first_model = next(iter(models.values()), None)
    review: InterruptOnConfig = {"allowed_decisions": ["approve", "edit", "reject"], "description": "This sends money."}
    return create_agent(
        first_model or ScriptedModel(),  # Replaced at each call by chosen_model.
        make_tools(data / "payments.db"),
        system_prompt="You pay this company's invoices. Look an invoice up before you pay it. Be brief; no Markdown.",
        middleware=[chosen_model, HumanInTheLoopMiddleware({"send_payment": review})],
        checkpointer=saver,
        strict_approval=True,
    )


def make_app(model_strings, data, saver):
    """Return the web app: the page, its settings, and the agent's AG-UI endpoint."""
    models = {name: init_chat_model(name) for name in model_strings}
    is_scripted = not models
    menu = list(models) or scripted.providers()

    def model_name(request, run_input):
        name = menu[0]
        if isinstance(run_input.forwarded_props, dict):
            name = run_input.forwarded_props.get("model", name)
        if name not in menu:  # Never a model string of the client's own making.
            raise HTTPException(422, f"Choose one of: {', '.join(menu)}.")
        return name

    def page(request):
        return FileResponse(HERE / "index.html", headers={"Content-Security-Policy": POLICY})

    def settings(request):
        return JSONResponse({"models": menu, "scripted": is_scripted})

    agent = make_agent(models, data, saver)
    # Whoever is at this machine is the one user, and may read errors. A real app checks who owns the thread.
    api = create_app(agent, authorize=lambda request, thread_id: True, context=model_name, describe_error=str)
    if is_scripted:
        api = paced(api)

    return Starlette(
        routes=[
            Route("/", page),
            Route("/settings", settings),
            Mount("/agent", api),
            Mount("/static", StaticFiles(directory=HERE / "static")),
        ],
        # Another site's name can be made to point at 127.0.0.1.
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])],
    )


def paced(app):
    """Slow an app's events to a model's speed, since a script answers at once."""

    async def paced_app(scope, receive, send):
        async def send_and_wait(message):
            await send(message)
            body = message.get("body", b"")
            if b'"delta"' in body:
                seconds = 0.09 if b"TOOL_CALL_ARGS" in body else 0.02
                await asyncio.sleep(seconds)

        await app(scope, receive, send_and_wait)

    return paced_app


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

    _, port = listener.getsockname()
    print(f"Open http://127.0.0.1:{port}/", flush=True)
    with saver, suppress(KeyboardInterrupt):
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        server.run([listener])


if __name__ == "__main__":
    main()
