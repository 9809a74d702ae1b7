"""What the rules about launch scripts import."""

from torchlint.evidence.command_lines import false_words_read_as_true, rejections
from torchlint.evidence.launches import crowded_launches, unexported_variables
from torchlint.launch.options import span
from torchlint.repair.launch import export, pass_empty, respell

__all__ = [
    "crowded_launches",
    "export",
    "false_words_read_as_true",
    "pass_empty",
    "rejections",
    "respell",
    "span",
    "unexported_variables",
]
