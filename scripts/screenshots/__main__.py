"""Regenerate docs/images from the sandbox's page, with a real gateway behind it.

From the repository's root: python -m scripts.screenshots [SCENE...]
It needs a font with emoji, such as Debian's fonts-noto-color-emoji, and the console's picture
is drawn with fonts-inter.
"""

import asyncio
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.bot.gallery import examples
from tests.support.browser import open_page
from tests.support.servers import redis_server

from .scenes import SCENES, content_type
from .studio import fresh_studio


async def shoot(redis_url):
    types = [partial(content_type, example) for example in examples()]
    async with open_page("about:blank") as page:
        for scene in (*types, *SCENES):
            if sys.argv[1:] and getattr(scene, "__name__", "types") not in sys.argv:
                continue
            async with fresh_studio(redis_url, page) as studio:
                await scene(studio)


if __name__ == "__main__":
    # Neither the developer's settings nor their .env may point this at a real workspace.
    for variable in [name for name in os.environ if name.startswith(("HGATEWAY_", "SLACK_"))]:
        del os.environ[variable]
    with tempfile.TemporaryDirectory() as folder, redis_server(Path(folder)) as url:
        os.chdir(folder)
        asyncio.run(shoot(url))
