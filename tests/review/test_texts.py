"""Changes inside configuration files."""

import json

import pytest

from tests.review.samples import CONFIG_MAP, SERVICES, review, said, step

PROMETHEUS = """\
global:
  scrape_interval: 15s
# The jobs
scrape_configs:
- scrape_timeout: 5s
  job_name: cart
- job_name: payments
  scrape_timeout: 10s
  script: |
    echo one
    echo two
  targets: [a, b]
"""
NGINX = (
    "http {\n  server {\n    listen 80;\n    location /api {\n      timeout 30s;\n    }\n  }\n  gzip on;\n}\n"
)
POLICY = {"Statement": [{"Sid": "Read", "Action": "get"}, {"Effect": "Deny"}]}


def edited(text, old, new, name="conf"):
    return step(CONFIG_MAP, name, {"text": text}, {"text": text.replace(old, new)})


@pytest.mark.parametrize(
    ("text", "old", "place"),
    [
        (PROMETHEUS, "10s", "scrape_configs[job_name=payments].scrape_timeout"),
        (PROMETHEUS, ": 5s", "scrape_configs[job_name=cart].scrape_timeout"),
        (PROMETHEUS, "two", "scrape_configs[job_name=payments].script"),
        (PROMETHEUS, ", b", "scrape_configs[job_name=payments].targets"),
        (PROMETHEUS, "The jobs", ""),
        (json.dumps(POLICY, indent=2), "get", "Statement[Sid=Read].Action"),
        (json.dumps(POLICY | {"Version": "2012-10-17"}), "Deny", "Statement[1].Effect"),
        ("[client]\nport = 1\n\n[mysqld]\nmax_connections = 100\n", "100", "mysqld.max_connections"),
        (NGINX, "30s", "http › server › location /api"),
        (NGINX, "gzip on", "http"),
        ("<server>\n  <pool>\n    <size>4</size>\n  </pool>\n</server>\n", "4", "server › pool"),
        ("just\nsome words\n", "some", ""),
        ("[" * 50_000 + "\nx\n", "x", ""),
    ],
    ids=lambda value: value[:20],
)
def test_a_hunk_names_its_place(text, old, place):
    [edit] = review([edited(text, old, f"{old}0")]).edits

    assert edit.places == (place,)


def test_the_same_hunk_in_different_files_is_one_edit():
    steps = [
        edited(f"# {number}\n" * number + NGINX, "30s", "60s", name) for number, name in enumerate(SERVICES)
    ]

    [edit] = review(steps).edits

    assert [each.lines for each in edit.occurrences] == [(line,) for line in range(5, 11)]


def test_a_file_in_which_a_repeated_hunk_misses_a_place_is_odd():
    text = "".join(f"location /{name} {{\n  timeout 30s;\n}}\n" for name in "abc")
    steps = [edited(text, "30s", "60s", name) for name in SERVICES[1:]]
    partly = step(CONFIG_MAP, "cart", {"text": text}, {"text": text.replace("30s", "60s", 2)})

    assert [line for line in said([*steps, partly]) if line.startswith("~")] == [
        "~ 1× ConfigMap text › 2 places ! cart",
        "~ 5× ConfigMap text › 3 places",
    ]


def test_a_rewritten_file_is_one_edit_that_counts_what_it_does_not_show():
    text = "".join(f"same {n}\nold {n}\n" for n in range(100))

    lines = said([edited(text, "old", "new")])

    assert lines[0].startswith("1 edit ")
    assert lines[-1] == "… 289 more lines"
