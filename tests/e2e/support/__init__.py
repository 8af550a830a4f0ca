"""What the end-to-end tests share."""

from .box import BUILD, CHECKOUT, IS_ROOT, SCRATCHFS, Box
from .tree import assert_same_tree, snapshot, write_tree
from .wait import is_running, is_stopped, wait_for

__all__ = [
    "BUILD", "CHECKOUT", "IS_ROOT", "SCRATCHFS", "Box",
    "assert_same_tree", "snapshot", "write_tree",
    "is_running", "is_stopped", "wait_for",
]
