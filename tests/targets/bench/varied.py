"""Keeps a core busy with a wide spread of real library code, until it is killed."""

import argparse
import ast
import difflib
import email
import inspect
import json
import logging
import pprint
import pydoc
import textwrap
import tokenize

print("ready", flush=True)
while True:
    for module in (argparse, difflib, email, json, logging, pprint, textwrap, tokenize):
        source = inspect.getsource(module)
        rewritten = ast.unparse(ast.parse(source))
        list(difflib.unified_diff(source.splitlines(), rewritten.splitlines()))
        page = pydoc.render_doc(module)
        pprint.pformat(json.loads(json.dumps(textwrap.wrap(page), indent=1)))
        email.message_from_string("Subject: page\n\n" + page).as_string()
