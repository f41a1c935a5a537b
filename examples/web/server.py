"""A chat page on an agent that pays invoices from a pretend account.

python examples/web/server.py                                                 scripted replies, no key
python examples/web/server.py anthropic:claude-sonnet-5-6 openai:gpt-6.2-sol  real models
"""

import argparse
import asyncio
import socket
from contextlib import suppress
from pathlib import Path

import scripted
import uvicorn
from payables import Ledger, make_tools
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import FileResponse, JSONResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from toolcall import init_chat_model
from toolcall.agent import SqliteSaver, create_agent
from toolcall.agent.ag_ui import create_app
from toolcall.agent.middleware import HumanInTheLoopMiddleware, InterruptOnConfig, wrap_model_call
from toolcall.testing import ScriptedModel

HERE = Path(__file__).parent
POLICY = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"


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
        make_tools(Ledger(data / "payments.db")),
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
    api = create_app(
        agent,
        # Whoever is at this machine is the one user, and may read errors. A real app checks who owns the thread.
        authorize=lambda request, thread_id: True,
        describe_error=str,
        context=model_name,
        stream_calls=True,
        allow_cancel=True,
    )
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
