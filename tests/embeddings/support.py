from io import StringIO

from django.core.management import call_command

REFUNDS = ("refunds", "Refund an order", "Refund to the original card.")
DIET = "Is vegetarian."


def found(caller, query, **fields):
    """The names of the skills that are served, then the memories."""
    answer = caller.recall(query, user_id="ada", **fields)
    return [s["name"] for s in answer["skills"]] + [m["content"] for m in answer["memories"]]


def embedder_check():
    """The doctor's last finding."""
    out = StringIO()
    try:
        call_command("doctor", stdout=out)
    except SystemExit:
        return out.getvalue().partition("FAIL  ")[2]
    return out.getvalue().splitlines()[-1]
