"""The ways in which a page may hold a record in its scripts."""

import json

from testsite.sites.template import article, page


def as_code(tree):
    if isinstance(tree, dict):
        return "{" + ", ".join(f"{key}: {as_code(value)}" for key, value in tree.items()) + "}"
    if isinstance(tree, list):
        return f"[{','.join(map(as_code, tree))}]"
    return repr(tree) if isinstance(tree, str) else json.dumps(tree)


def flattened(tree):
    table = []

    def add(value):
        index = len(table)
        table.append(value)
        if isinstance(value, dict):
            table[index] = {key: add(inner) for key, inner in value.items()}
        elif isinstance(value, list):
            table[index] = [add(inner) for inner in value]
        return index

    add(tree)
    return json.dumps(table)


def streamed(rows, size=10_000):
    text = "".join(f"{number:x}:{json.dumps(row)}\n" for number, row in rows)
    chunks = (text[start : start + size] for start in range(0, len(text), size))
    return [f"feed.push([1,{json.dumps(chunk)}])" for chunk in chunks]


def with_scripts(*scripts):
    return page(article("Tea"), head="".join(f"<script>{text}</script>" for text in scripts))


def with_json(data):
    return page(article("Tea"), head=f'<script type="application/json">{data}</script>')


WRITERS = [
    lambda record: with_json(json.dumps(record)),
    lambda record: with_json(flattened(record)),
    lambda record: with_scripts(f"start({as_code(record)})"),
    lambda record: with_scripts(f"ready(function () {{ show({as_code(record)}) }})"),
    lambda record: with_scripts(*streamed([(1, record)], 20)),
]
