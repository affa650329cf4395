"""oh-my-pi throws unless every question has an answer of its own type, beside `model` and `usage`."""

import gzip
import json

from support.paths import DATA, needs_shared

CAPTURE = DATA / "captures/oh-my-pi.jsonl.gz"


def check_reply(server, path, body, headers):
    status, reply = server.call(path, body, headers)
    assert status == 200
    assert reply["model"]
    assert reply["usage"] == {"input_tokens": 0, "output_tokens": 0}
    for key, question in json.loads(body)["questions"].items():
        answer = reply["answers"][key]
        assert answer["type"] == question["type"]
        assert list(answer["probabilities"]) == list(question["criteria"])
        assert answer["choice"] in question["criteria"]
        assert 0 <= answer["confidence"] <= 1
    assert server.decisions()[1]["decisions"][-1]["features"]["key"] == key


@needs_shared
def test_its_captured_request(server):
    requests = map(json.loads, gzip.decompress(CAPTURE.read_bytes()).splitlines())
    (sent,) = (request for request in requests if request["path"] == "/v1/systemone")
    check_reply(server, sent["path"], sent["body"].encode(), sent["headers"])


def test_a_request_of_the_same_shape(server):
    levels = {"low": "The fix is given.", "medium": "A few candidates.", "high": "Several designs."}
    question = {"type": "choice", "instructions": "How open is the problem?", "criteria": levels}
    body = {"state": {"request": "Rename a flag."}, "model": "jev-latest", "questions": {"level": question}}
    check_reply(server, "/v1/systemone", json.dumps(body).encode(), {"Authorization": "Bearer any"})


def test_the_model_list_that_it_checks_at_login(server):
    models = server.call("/v1/models")[1]["models"]
    assert "jev-latest" in [model["name"] for model in models]
    assert all(model["description"] and model["release_date"] for model in models)
