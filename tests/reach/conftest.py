from tests.binding.conftest import ruled  # noqa: F401
from tests.bot.conftest import ana, ben  # noqa: F401
