"""The demo's accounts and content. The companies are invented."""

from typing import NamedTuple


class Account(NamedTuple):
    name: str
    password: str
    access: str
    teams: tuple[str, ...] = ()
    is_lead: bool = False
    is_admin: bool = False


ACCOUNTS = [
    Account("alice", "demo", "Support and Billing tickets", ("Support", "Billing")),
    Account("bob", "demo", "Support tickets only", ("Support",)),
    Account("carol", "demo", "Both teams' tickets, as their lead", ("Support", "Billing"), is_lead=True),
    Account("admin", "demo", "Every ticket, and the admin", is_admin=True),
]

TICKETS = [
    {
        "title": "Webhooks fail with a signature error",
        "customer": "Harbour Freight Lines",
        "team": "Support",
        "priority": "urgent",
        "description": "Since Tuesday our endpoint rejects every webhook with “signature mismatch”. "
        "About 300 shipment updates have not reached our warehouse system.",
        "comments": [
            ("bob", "The delivery log shows 401 responses from 14:05 on Tuesday. Nothing was deployed on our side."),
            ("alice", "Their administrator rotated the signing secret at 14:02 that day."),
        ],
    },
    {
        "title": "Charged twice for the March invoice",
        "customer": "Juniper Dental",
        "team": "Billing",
        "priority": "urgent",
        "description": "Our card statement shows two charges of $240 for invoice 10482. Please refund one of them.",
        "comments": [("alice", "The first attempt timed out at the bank, and the retry went through as well.")],
    },
    {
        "title": "Single sign-on loops back to the login page",
        "customer": "Northfield Library",
        "team": "Support",
        "status": "waiting",
        "description": "Staff who use single sign-on land on the login page again. Passwords still work.",
        "comments": [("bob", "I asked them for the expiry date of their identity provider's certificate.")],
    },
    {
        "title": "CSV export shows garbled names",
        "customer": "Café Łódź",
        "team": "Support",
        "priority": "low",
        "description": "Names with accents look right on the site, but are garbled when we open the export in Excel.",
    },
    {
        "title": "VAT number is missing from an invoice",
        "customer": "Atelier Morel",
        "team": "Billing",
        "description": "Our accountant needs invoice 10511 again, with our VAT number on it.",
    },
    {
        "title": "Webhooks arrive twice",
        "customer": "Pinecone Toys",
        "team": "Support",
        "status": "closed",
        "description": "Some order webhooks reach us twice, about a minute apart.",
        "comments": [("bob", "Their endpoint took over 10 seconds, so we retried. They now answer before processing.")],
    },
]

ARTICLES = [
    {
        "slug": "webhook-signatures",
        "title": "Fix a webhook signature error",
        "summary": "A mismatch almost always means that the endpoint still checks against an old signing secret.",
        "steps": [
            "Copy the current secret from Settings › Webhooks.",
            "Deploy it to the endpoint, and check the signature against the raw request body.",
            "Choose Resend failed in the delivery log. Events are kept for 30 days.",
        ],
    },
    {
        "slug": "webhook-retries",
        "title": "Why webhooks arrive twice",
        "summary": "A delivery that gets no answer within 10 seconds is sent again.",
        "steps": ["Answer with status 200 first, and process the event afterwards.", "Skip event ids already seen."],
    },
    {
        "slug": "duplicate-charges",
        "title": "Refund an invoice that was charged twice",
        "summary": "A payment that times out at the bank can still settle after its retry has succeeded.",
        "steps": [
            "Open the invoice and check that both payments have settled.",
            "Refund the later one, with the reason Duplicate.",
            "Tell the customer to expect the money within five working days.",
        ],
    },
    {
        "slug": "single-sign-on",
        "title": "End a single sign-on login loop",
        "summary": "The login page comes back when the identity provider's certificate has expired.",
        "steps": ["Upload the new certificate under Settings › Security.", "Try again in a private window."],
    },
    {
        "slug": "csv-encoding",
        "title": "Open a CSV export without garbled names",
        "summary": "Exports are UTF-8, and Excel may assume another encoding when a file is double-clicked.",
        "steps": ["In Excel, choose Data › From Text/CSV.", "Set File Origin to UTF-8, then load the file."],
    },
    {
        "slug": "invoice-details",
        "title": "Add a VAT number to an invoice",
        "summary": "An issued invoice never changes, so it has to be reissued.",
        "steps": ["Enter the VAT number under Billing › Details.", "Open the invoice and choose Reissue."],
    },
]
