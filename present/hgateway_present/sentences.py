"""Our own sentences, around a label that someone else wrote."""

import re
from dataclasses import dataclass

from hgateway_bot.blockkit.blocks import Block, context, section

from .lines import bold, in_full, line
from .text import escape, one_line

_MOST_INLINE = 100
# mrkdwn has no escape for its marks, nor for the name of an emoji.
_MARKS = re.compile(r"[*_~`]|:\S+:")


def survives_mrkdwn(label: str, most: int = _MOST_INLINE) -> bool:
    return one_line(label, most) == label and not _MARKS.search(label)


@dataclass(frozen=True)
class Sentence:
    """`before` and `after` are mrkdwn. The label is shown in bold, literally and whole."""

    before: str
    label: str = ""
    after: str = ""

    @property
    def text(self) -> str:
        """As mrkdwn alone, for notifications. There a label can be cut, or lose its marks."""
        label = self.label and f"*{escape(self.label, _MOST_INLINE)}*"
        return f"{self.before}{label}{self.after}"

    def blocks(self, accessory: Block | None = None, *, small: bool = False) -> list[Block]:
        """One block if mrkdwn can hold the label. Otherwise the label has a line of rich text."""

        def block(text: str, accessory: Block | None = None) -> Block:
            return context(text) if small else section(text, accessory)

        if survives_mrkdwn(self.label):
            return [block(self.text, accessory)]
        if re.search("[*<&]", self.before):
            blocks = [block(self.before.strip()), *in_full([line(bold(self.label))])]
        else:
            blocks = in_full([line(self.before, bold(self.label))])
        after = self.after.lstrip(" ·")
        return [*blocks, block(after, accessory)] if after else blocks
