"""The Python half of check-card-signatures.mjs, which passes the agents on standard input."""

import asyncio
import json
import sys
from importlib.metadata import version

import httpx
import jwt
from a2a.client import A2ACardResolver
from a2a.compat.v0_3.types import AgentCard as LegacyCard
from a2a.types import AgentCard
from a2a.utils.signing import InvalidSignaturesError, create_signature_verifier
from google.protobuf.json_format import ParseDict


async def main(url, headers, agents):
    assert agents, "The registry listed no agents."
    async with httpx.AsyncClient(headers=headers, trust_env=False) as client:
        keys = jwt.PyJWKSet.from_dict((await client.get(f"{url}/.well-known/jwks.json")).json())
        verify = create_signature_verifier(lambda kid, _jku: keys[kid], ["ES256"])
        for agent in agents:
            resolver = A2ACardResolver(client, agent["interfaceUrl"])
            card = await resolver.get_agent_card(signature_verifier=verify)
            verify(ParseDict(agent["extended"], AgentCard()))
            legacy = LegacyCard.model_validate((await client.get(agent["cardUrl"])).json())
            assert legacy.url == card.supported_interfaces[0].url == agent["interfaceUrl"]

            card.supported_interfaces[0].url += "/elsewhere"
            try:
                verify(card)
            except InvalidSignaturesError:
                continue
            sys.exit(f"A changed card of {agent['agentId']} still verifies.")
    print(f"a2a-sdk {version('a2a-sdk')} verified the cards and extended cards of {len(agents)} agents.")


asyncio.run(main(**json.load(sys.stdin.buffer)))
