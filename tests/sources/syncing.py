"""A collection that one source, called `s`, is kept in."""

import json

from origins import PASSWORD

COUNTS = ("added", "updated", "unchanged", "removed", "skipped", "failed")


class Docs:
    def __init__(self, kb):
        self.kb, self.path = kb, kb.collection(model="words")
        self.key = kb.key(self.path.split("/")[0], "--write")

    def sync(self, address, *flags, fails=False):
        """Gives the counts that are not 0, and keeps standard error in `said`."""
        command = ("ingest", self.path, address, "--source", "s", "--prune", "--json", *flags)
        done = self.kb.run(*command, key=self.key)
        self.said = done.stderr
        assert done.returncode == int(fails), done.stderr
        assert PASSWORD[5:9] not in done.stdout + done.stderr
        summary = json.loads(done.stdout)
        return {name: summary[name] for name in COUNTS if summary[name]}

    def passages(self):
        names = self.kb.names(self.path)
        return {name.removeprefix("s/"): self.kb("document", "show", self.path, name)[0] for name in names}

    def texts(self):
        return {name: passage["text"] for name, passage in self.passages().items()}

    def source(self):
        [source] = self.kb("source", "list", self.path)
        return source
