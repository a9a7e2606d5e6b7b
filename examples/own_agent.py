"""Puts a function of your own on the leaderboard. Run it with: python examples/own_agent.py"""

from caseboard.client import Client


def my_agent(observation):
    """Rules of thumb. To ask a model, send it `observation["messages"]` and return its text."""
    context = observation["context"]
    if claim := context.get("claim"):
        lines = [line for line in claim["line_items"] if not line["pre_existing"]]
        return {
            "settlement": max(0, 0.7 * sum(line["estimate"] for line in lines) - claim["deductible"]),
            "approved_ids": [line["id"] for line in lines],
        }
    return {"decisions": [decide(applicant) for applicant in context["applicants"]]}


def decide(applicant):
    decision = {"applicant_id": applicant["applicant_id"]}
    if applicant["fraud_flag"] or applicant["prior_default"] or not applicant["income_verified"]:
        return decision | {"decision": "escalate"}
    if applicant["credit_score"] < 620:
        return decision | {"decision": "reject"}
    return decision | {"decision": "approve", "interest_rate": 6.5}


if __name__ == "__main__":
    with Client() as client:
        result = client.evaluate(my_agent, name="rules-of-thumb", suite="standard")
    low, high = result.interval
    print(f"Score {result.score:.3f} ({low:.3f} to {high:.3f}), with {result.solved:.0%} of cases solved")
