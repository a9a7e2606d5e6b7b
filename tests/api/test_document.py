import jsonschema
import pytest


@pytest.fixture(scope="module")
async def document(shared):
    return await shared.client().read("/openapi.json")


@pytest.fixture(scope="module")
def operations(document):
    listed = [operation for methods in document["paths"].values() for operation in methods.values()]
    by_id = {operation["operationId"]: operation for operation in listed}
    assert len(by_id) == len(listed)
    return by_id


def test_every_json_body_has_an_example_that_fits_its_schema(document, operations):
    bodies = [each.get("requestBody", {}).get("content", {}) for each in operations.values()]
    bodies = [content["application/json"] for content in bodies if "application/json" in content]
    problems = [
        each["content"]["application/problem+json"] for each in document["components"]["responses"].values()
    ]

    assert len(bodies) > 10
    for body in bodies + problems:
        assert body["example"], body
        jsonschema.validate(body["example"], body["schema"] | {"components": document["components"]})


def test_it_states_the_conventions(document, operations):
    submit, schemas = operations["submit_evaluation"], document["components"]["schemas"]

    assert submit["responses"].keys() >= {"202", "401", "403", "422", "429", "503"}
    assert [parameter["name"] for parameter in submit["parameters"]] == ["Idempotency-Key"]
    assert "security" not in submit and submit["x-roles"] == ["admin", "member"]
    assert operations["ready"]["security"] == operations["get_public_leaderboard"]["security"] == []
    assert schemas["NewEvaluation"]["additionalProperties"] is False
    assert "earlier evaluations" in schemas["Counts"]["properties"]["reused"]["description"]
    assert "EvaluationPage" in schemas and not any("caseboard" in name for name in schemas)
