"""Reading a report as a browser would."""

from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.players = {}  # each clip's URL, by its name
        self.feed((folder / "report.html").read_text())
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]
        if tag == "audio":
            self.players[dict(attributes)["aria-label"]] = dict(attributes)["src"]

    def handle_data(self, data):
        self.text += f" {data} "
