"""Enough of the Hugging Face Hub's API for one dataset repository."""

import base64
import hashlib
import json
from urllib.parse import parse_qs, unquote, urlsplit

REPO, TOKEN = "team/feeds", "hf_notarealtoken"


class MockHub:
    def __init__(self):
        self.files, self.private, self.commits = None, None, 0

    @property
    def sha(self):
        return f"{self.commits:040x}"

    def __call__(self, request, body):
        url = urlsplit(request.path)
        path = unquote(url.path)
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return reply({"error": "Invalid credentials"}, 401)
        if path == "/api/validate-yaml":
            return reply({})
        if path == "/api/repos/create":
            exists = self.files is not None
            if not exists:
                self.files = {".gitattributes": b""}
                self.private = json.loads(body)["visibility"] == "private"
            address = f"http://{request.headers['Host']}/datasets/{REPO}"
            return reply({"url": address}, 409 if exists else 200)
        if self.files is None or REPO not in path:
            return reply({}, 404, {"X-Error-Code": "RepoNotFound"})
        action, _, rest = path.partition(REPO)[2].strip("/").partition("/")
        name = rest.partition("/")[2]
        match action:
            case "" | "revision":
                return reply({"id": REPO, "sha": self.sha, "private": self.private})
            case "tree":
                return self.tree(
                    name, parse_qs(url.query).get("recursive", [""])[0].lower() == "true"
                )
            case "resolve" if name in self.files:
                etag = hashlib.sha1(self.files[name]).hexdigest()
                return 200, self.files[name], {"ETag": f'"{etag}"', "X-Repo-Commit": self.sha}
            case "preupload":
                modes = {"uploadMode": "regular", "shouldIgnore": False}
                return reply({"files": [file | modes for file in json.loads(body)["files"]]})
            case "commit":
                return self.commit(body, request.headers["Host"])
            case "settings":
                self.private = json.loads(body)["visibility"] == "private"
                return reply({})
        return reply({}, 404, {"X-Error-Code": "EntryNotFound"})

    def tree(self, folder, recursive):
        entries = {}
        for path, content in self.files.items():
            top = path.partition("/")[0]
            if top != path and not folder:
                entries[top] = {"type": "directory", "oid": self.sha}
            if (recursive and not folder) or path.rpartition("/")[0] == folder:
                oid = hashlib.sha1(content).hexdigest()
                entries[path] = {"type": "file", "oid": oid, "size": len(content)}
        if not entries:
            return reply({}, 404, {"X-Error-Code": "EntryNotFound"})
        return reply([{"path": path} | entry for path, entry in entries.items()])

    def commit(self, body, host):
        for line in map(json.loads, body.splitlines()):
            if line["key"] == "file":
                self.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del self.files[line["value"]["path"]]
        self.commits += 1
        address = f"http://{host}/datasets/{REPO}/commit/{self.sha}"
        return reply({"commitUrl": address, "commitOid": self.sha})


def reply(value, status=200, headers=None):
    return (
        status,
        json.dumps(value).encode(),
        {"Content-Type": "application/json"} | (headers or {}),
    )
