"""Who is asked and who may answer: access, roles, absences, inboxes and sign-ins."""
