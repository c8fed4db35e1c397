"""Using the sandbox's page as a person does."""


async def fill(dialog, entries):
    """Enter values in the open modal, by the label of each input."""
    for label, value in entries.items():
        control = dialog.get_by_label(label).first
        if value is True:
            await control.get_by_role("checkbox").check()
        elif await control.get_attribute("role") in ("group", "radiogroup"):
            for option in [value] if isinstance(value, str) else value:
                await control.get_by_label(option).check()
        elif await control.evaluate("element => element.tagName") == "SELECT":
            await control.select_option(label=value)
        else:
            await control.fill(value)
