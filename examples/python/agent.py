"""An ordinary A2A agent on the official Python SDK, which knows nothing of Canton. Usage: python agent.py [PORT]"""

import asyncio
import re
import socket
import sys

import uvicorn
from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from starlette.applications import Starlette

SECONDS_PER_LINE = 0.2


class Planner(AgentExecutor):
    """Splits "100.00 over 3 months" into instalments, one chunk each, and asks for whatever is missing."""

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        task = context.current_task
        if task is None:
            task = new_task_from_user_message(context.message)
            await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)

        said = " ".join(part.text for message in [*task.history, context.message] for part in message.parts)
        amount = re.search(r"\b(\d{1,28})\.(\d\d)\b", said)
        months = re.search(r"\b([1-9]\d{0,2}) months?\b", said)
        if not amount or not months:
            question = "Over how many months?" if amount else "What amount, with two decimals?"
            await updater.requires_input(updater.new_agent_message([new_text_part(question)]))
            return

        await updater.start_work()
        count = int(months[1])
        share, rest = divmod(int(amount[1] + amount[2]), count)
        for month in range(count):
            await asyncio.sleep(SECONDS_PER_LINE)
            cents = share + (month < rest)
            line = new_text_part(f"{cents // 100}.{cents % 100:02}")
            await updater.add_artifact([line], artifact_id="plan", append=month > 0, last_chunk=month == count - 1)
        await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        await updater.cancel(updater.new_agent_message([new_text_part("The planner has stopped.")]))


def main() -> None:
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1]) if len(sys.argv) > 1 else 9200))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    card = AgentCard(
        name="Instalment planner",
        description="Splits an amount into monthly instalments that add up to it exactly.",
        version="1.0.0",
        supported_interfaces=[AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")],
        capabilities=AgentCapabilities(streaming=True),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[
            AgentSkill(
                id="plan",
                name="Plan instalments",
                description="Gives one instalment for each month.",
                tags=["payments"],
                examples=["100.00 over 3 months"],
            )
        ],
    )
    handler = DefaultRequestHandler(agent_executor=Planner(), task_store=InMemoryTaskStore(), agent_card=card)
    app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])
    print(url, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run(sockets=[listener])


if __name__ == "__main__":
    main()
