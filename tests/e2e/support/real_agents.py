"""Where the tests marked long find the agents' own packages."""

from . import CHECKOUT

PATH = CHECKOUT / "build-agents/node_modules/.bin"
