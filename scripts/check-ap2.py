"""Pays through a gateway with mandates that AP2's Python SDK makes, and has the SDK read what comes back.

Started by check-ap2.mjs, which writes the gateway's details and the user's key to standard input.
"""

import json
import sys
import time
import urllib.error
import urllib.request
import uuid
import warnings

from ap2.sdk import mandate
from ap2.sdk.checkout_mandate_chain import CheckoutMandateChain
from ap2.sdk.generated import open_checkout_mandate as oc
from ap2.sdk.generated import open_payment_mandate as op
from ap2.sdk.generated.checkout_mandate import CheckoutMandate
from ap2.sdk.generated.payment_mandate import PaymentMandate
from ap2.sdk.generated.payment_receipt import PaymentReceipt
from ap2.sdk.jwt_helper import create_jwt
from ap2.sdk.receipt_wrapper import ReceiptClient
from ap2.sdk.sdjwt.common import compute_sd_hash, parse_token
from ap2.sdk.utils import compute_sha256_b64url
from jwcrypto.jwk import JWK

given = json.load(sys.stdin)
# The SDK logs each mandate, by default inside its own installation.
mandate.LOG_FILE_PATH = given["log"]
warnings.filterwarnings("ignore", "Pydantic serializer warnings")
sdk = mandate.MandateClient()
user = JWK(**given["user"])
shopper, helper, stranger = (JWK.generate(kty="EC", crv="P-256") for _ in range(3))
now = int(time.time())


def call(path, body=None):
    headers = {"authorization": f"Bearer {given['key']}", "a2a-version": "1.0", "content-type": "application/json"}
    request = urllib.request.Request(given["url"] + path, body and json.dumps(body).encode(), headers)
    try:
        return json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request))
    except urllib.error.HTTPError as error:
        return json.load(error)


def open_for(holder):
    return {"cnf": {"jwk": holder.export_public(as_dict=True)}, "iat": now, "exp": now + 3600}


def approve(offer, *, root=user, direct=False, constraints=(), opened=None, payment=None, hop=None, via=None, forge=False):
    checkout = CheckoutMandate(**offer["checkoutMandate"])
    if forge:
        checkout.checkout_jwt = create_jwt({"alg": "ES256"}, offer["checkout"], stranger)
    closed = PaymentMandate(**{**offer["paymentMandate"], **(payment or {})})
    if direct:
        return sdk.create([checkout], root), sdk.create([closed], root)

    item = offer["checkout"]["line_items"][0]["item"]
    items = oc.LineItems(items=[{"id": "1", "quantity": 1, "acceptable_items": [{"id": item["id"], "title": "Pay"}]}])
    merchants = oc.AllowedMerchants(allowed=[offer["checkout"]["merchant"]])
    open_checkout = sdk.create([oc.OpenCheckoutMandate(constraints=[items, merchants], **open_for(shopper))], root)
    reference = op.PaymentReference(conditional_transaction_id=compute_sd_hash(parse_token(open_checkout)))
    content = {"constraints": [reference, *constraints], **open_for(shopper), **(opened or {})}
    open_payment = sdk.create([op.OpenPaymentMandate(**content)], root)
    binding = {"aud": offer["aud"], "nonce": offer["nonce"]}
    last = {"holder_key": via or shopper, "mandate_token": open_payment, "payloads": [closed], **binding, **(hop or {})}
    prefix = ""
    if via:
        onward = op.OpenPaymentMandate(constraints=[reference], **open_for(via))
        first, last["mandate_token"] = sdk.present(shopper, open_payment, [onward], aud="helper", nonce="n").split("~~")
        prefix = first + "~~"
    return sdk.present(shopper, open_checkout, [checkout], **binding), prefix + sdk.present(**last)


acme = op.AllowedPayees(allowed=[{"id": "Other", "name": "Other"}, {"id": "Acme", "name": "Acme"}])
# The SDK cannot sign its own Frequency enum, so this holds the plain string.
recurring = [op.AgentRecurrence.model_construct(frequency="ON_DEMAND"), op.AmountRange(currency="USD", max=10025), acme]

# Each is a name, how the mandates are made, and what the refusal must say.
CASES = [
    ("signed by the user", {"direct": True}, None),
    ("under open mandates", {"constraints": [*recurring, op.Budget(currency="USD", max=100.25)]}, None),
    ("bound by issuer_jwt_hash", {"hop": {"hash_mode": "issuer_jwt_hash"}}, None),
    ("delegated onward", {"via": helper}, None),
    ("an untrusted root", {"root": stranger, "direct": True}, "Token 1 of the checkout mandate is not signed"),
    ("another holder", {"hop": {"holder_key": stranger}}, "Token 2 of the payment mandate is not signed"),
    ("another aud", {"hop": {"aud": "merchant"}}, "must have the aud"),
    ("another nonce", {"hop": {"nonce": "n"}}, "The nonce"),
    ("expired", {"opened": {"exp": now - 1}}, "has expired"),
    ("a fixed claim changed", {"opened": {"payee": {"id": "Other", "name": "Other"}}}, "fixes payee"),
    ("over its range", {"constraints": [op.AmountRange(currency="USD", max=10024)]}, "payment.amount_range"),
    ("over its budget", {"constraints": [*recurring, op.Budget(currency="USD", max=100.24)]}, "budget of 100.24 USD"),
    ("a forged checkout", {"forge": True, "direct": True}, "The checkout is not signed"),
    ("another transaction", {"payment": {"transaction_id": "x"}, "direct": True}, "transaction_id is not"),
    ("no fee", {"payment": {"payment_amount": {"amount": 10000, "currency": "USD"}}, "direct": True}, "amount is 10000"),
]

jwks = call("/v1/mandates/.well-known/jwks.json")
gateway_key = JWK(**jwks["keys"][0])
vectors = []
for name, how, refusal in CASES:
    data = {"amount": "100", "currency": "USD", "beneficiary": "Acme"}
    message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"data": data}]}
    offer = call("/v1/checkouts", {**given["agent"], "message": message})
    checkout, payment = approve(offer, **how)
    for key, value in [("Checkout", checkout), ("Payment", payment)]:
        message["parts"].append({"data": {f"ap2.mandates.{key}MandateSdJwt": value}})
    reply = call(given["path"] + "/message:send", {"message": message})
    if refusal:
        assert refusal in reply.get("error", {}).get("message", ""), (name, reply)
    else:
        assert reply.get("task", {}).get("status", {}).get("state") == "TASK_STATE_COMPLETED", (name, reply)
        PaymentReceipt.model_validate(reply["task"]["artifacts"][-1]["parts"][0]["data"]["ap2.PaymentReceipt"])
        receipts = reply["task"]["metadata"][given["extension"]]["ap2"]
        for kind, chain in [("checkout", checkout), ("payment", payment)]:
            is_ours = compute_sha256_b64url(sdk.get_closed_mandate_jwt(chain)).__eq__
            verdict = ReceiptClient().verify_receipt(receipts[f"{kind}Receipt"], gateway_key, is_ours, kind == "payment")
            assert verdict == {"verified": True}, (name, verdict)
        if "~~" in checkout:
            chain = CheckoutMandateChain.parse(sdk.verify(checkout, lambda _token: user))
            assert chain.verify(offer["nonce"], offer["checkoutMandate"]["checkout_jwt"]) == [], name
    print("refused " if refusal else "accepted", name)
    vectors.append({"name": name, "refusal": refusal, "command": offer["checkout"]["canton"], "checkout": checkout, "payment": payment})

if given.get("vectors"):
    keys = {"issuer": user.export_public(as_dict=True), "merchant": jwks["keys"][0]}
    with open(given["vectors"], "w") as file:
        for line in [{**keys, "audience": given["url"], "now": now}, *vectors]:
            print(json.dumps(line), file=file)
