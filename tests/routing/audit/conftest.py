from tests.routing.audit.support import archived as archived
