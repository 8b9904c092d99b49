"""Scripted answers for the model's roles."""

SKILL = "refunds"
DESCRIPTION = "Refund a customer's order"
RULE = "When refunding an order, look up the payment method first."
NO_LESSONS = {"tags": [], "lessons": []}
NO_MEMORIES = {"memories": []}


def teaching(text=RULE, **fields):
    """Gives one lesson, on the evidence of every run that is shown."""

    def answer(call):
        lesson = {
            "action": "add",
            "skill": SKILL,
            "skill_description": DESCRIPTION,
            "text": text,
            "problem": "The refund went to the wrong card.",
            "runs": [run["id"] for run in call.data["runs"]],
            "shown_by": "system",
        }
        return {"tags": [], "lessons": [lesson | fields]}

    return answer


def fail(caller, number, **fields):
    return caller.run(f"Refund order number {number}", **{"outcome": "failure"} | fields)


def rules(caller, name=SKILL):
    found = [skill for skill in caller.get("/v1/skills") if skill["name"] == name]
    return [rule["content"] for skill in found for rule in skill["bullets"]]


def outcome(caller, episode_id):
    return caller.get(f"/v1/episodes/{episode_id}")["learning"]["status"]


def jobs(admin, kind):
    return [job for job in admin.get("/v1/admin/jobs") if job["kind"] == kind]
