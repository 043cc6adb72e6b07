"""What sets the eight tasks apart: their columns, their defaults, and their unusable rows."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Task:
    """One of StarSpace's tasks.

    `no_query` and `no_answer` word the reasons for which a training row is skipped.
    """

    name: str
    columns: tuple[str, ...]
    """The roles of its columns. Where there is a group, it is the first."""
    defaults: dict[str, Any]
    no_query: str = "no known word"
    no_answer: str = ""
    input: str = "text"
    """What `embed` and `predict` take: "text", "items", or a "link" of entity and relation."""
    is_grouped: bool = False
    epochs: int = 5

    @property
    def ranks_labels(self) -> bool:
        return self.name in ("tag", "page", "graph")

    @property
    def spells(self) -> bool:
        """Whether character ngrams are on by default."""
        return self.input == "text" and self.name != "word"

    def reasons(self, skipped: dict[str, int]) -> dict[str, int]:
        """The reader's counts of unused rows, under the words of this task."""
        wording = {
            "no_query": self.no_query,
            "no_answer": self.no_answer,
            "no_group": f"no {self.columns[0]}",
            "alone": f"the only usable row of its {self.columns[0]}",
            "no_weight": "a weight of 0",
        }
        reasons: dict[str, int] = {}
        for key, reason in wording.items():
            if skipped[key]:
                reasons[reason] = reasons.get(reason, 0) + skipped[key]
        return reasons


_RETRIEVAL = {"negatives": 64, "batch_size": 128, "init_sd": 0.04}
_INCOMPLETE = "a missing or rare head, relation or tail"

TASKS = {
    task.name: task
    for task in [
        Task(
            "tag",
            ("text", "labels"),
            {"dim": 128, "calibrate": True},
            no_answer="no label (or only rare ones)",
        ),
        Task(
            "pair",
            ("query", "document"),
            _RETRIEVAL,
            no_query="no known word in the query",
            no_answer="no known word in the document",
            epochs=10,
        ),
        Task(
            "page",
            ("user", "item"),
            {"scale": 10.0, "idf": False},
            no_query="no item (or a rare one)",
            input="items",
            is_grouped=True,
        ),
        Task("doc", ("user", "text"), _RETRIEVAL, is_grouped=True, epochs=10),
        Task("article", ("article", "sentence"), _RETRIEVAL, is_grouped=True, epochs=10),
        Task("sentence", ("group", "sentence"), _RETRIEVAL, is_grouped=True, epochs=10),
        Task(
            "graph",
            ("head", "relation", "tail"),
            {"scale": 10.0, "idf": False},
            no_query=_INCOMPLETE,
            no_answer=_INCOMPLETE,
            input="link",
        ),
        Task(
            "word",
            ("text",),
            {"min_count": 5, "negatives": 16, "similarity": "dot", "p": 1.0, "idf": False},
            no_query="fewer than two known words",
            epochs=7,
        ),
    ]
}
