from tests.binding.conftest import ruled  # noqa: F401
from tests.calls.conftest import replica, start  # noqa: F401
from tests.operations.conftest import admin  # noqa: F401
