"""An ordinary A2A client on the official Python SDK. It talks to agent.py, directly or through a gateway.

Usage: A2A_API_KEY=KEY python client.py CARD_URL [JSONRPC|HTTP+JSON]
"""

import asyncio
import os
import sys

import httpx
from a2a.client import Client, ClientConfig, create_client
from a2a.helpers import get_artifact_text, get_message_text, new_text_message
from a2a.types import CancelTaskRequest, Role, SendMessageRequest, Task, TaskState
from google.protobuf.json_format import MessageToDict


def request(text: str, task: Task | None = None) -> SendMessageRequest:
    ids = {"task_id": task.id, "context_id": task.context_id} if task else {}
    return SendMessageRequest(message=new_text_message(text, role=Role.ROLE_USER, **ids))


def state(status) -> str:
    return TaskState.Name(status.state).removeprefix("TASK_STATE_")


def describe(task: Task) -> str:
    said = get_message_text(task.status.message) or get_artifact_text(task.artifacts[0], " ")
    return f"{state(task.status)} {said}"


async def send(client: Client, text: str, task: Task | None = None) -> Task:
    [response] = [response async for response in client.send_message(request(text, task))]
    return response.task


async def block(client: Client) -> None:
    task = await send(client, "100.00 over 3 months")
    print("blocking:", describe(task))
    if facts := MessageToDict(task.metadata).get("urn:canton-a2a:v1"):
        print("record:", facts["outcome"], facts["recordId"])


async def stream(client: Client) -> None:
    async for event in client.send_message(request("0.05 over 2 months")):
        if event.HasField("artifact_update"):
            print("chunk:", get_artifact_text(event.artifact_update.artifact))
        elif event.HasField("status_update"):
            status = event.status_update.status
    print("streaming:", state(status))


async def answer(client: Client) -> None:
    task = await send(client, "Please split 1250.50")
    print("question:", describe(task))
    print("answered:", describe(await send(client, "4 months", task)))


async def cancel(client: Client) -> None:
    async for event in client.send_message(request("250000.00 over 360 months")):
        if event.HasField("artifact_update") and not event.artifact_update.append:
            task = await client.cancel_task(CancelTaskRequest(id=event.artifact_update.task_id))
            print("cancel:", describe(task))


async def main(card_url: str, binding: str = "JSONRPC") -> None:
    key = os.environ.get("A2A_API_KEY")
    # The key is needed for the card too. A real ledger takes longer than the 5 s that httpx waits by default.
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {key}"} if key else {}, timeout=120) as http:

        async def connect(streaming: bool) -> Client:
            config = ClientConfig(httpx_client=http, streaming=streaming, supported_protocol_bindings=[binding])
            return await create_client(card_url, config, relative_card_path="/")

        blocking, streaming = await connect(False), await connect(True)
        await block(blocking)
        await stream(streaming)
        await answer(blocking)
        await cancel(streaming)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    asyncio.run(main(*sys.argv[1:]))
