"""Slack's limits as the `blockkit` package reads them. It is a builder, so we rebuild in it."""

import blockkit.core as kit

_BY_TYPE = {
    "actions": kit.Actions,
    "button": kit.Button,
    "checkboxes": kit.Checkboxes,
    "context": kit.Context,
    "conversations_select": kit.ConversationsSelect,
    "datepicker": kit.DatePicker,
    "divider": kit.Divider,
    "header": kit.Header,
    "home": kit.Home,
    "input": kit.Input,
    "link": kit.RichLinkEl,
    "message": kit.Message,
    "modal": kit.Modal,
    "multi_static_select": kit.MultiStaticSelect,
    "number_input": kit.NumberInput,
    "overflow": kit.Overflow,
    "plain_text_input": kit.PlainTextInput,
    "radio_buttons": kit.RadioButtons,
    "rich_text": kit.RichText,
    "rich_text_list": kit.RichTextList,
    "rich_text_preformatted": kit.RichTextPreformatted,
    "rich_text_quote": kit.RichTextQuote,
    "rich_text_section": kit.RichTextSection,
    "section": kit.Section,
    "static_select": kit.StaticSelect,
    "text": kit.RichTextEl,
}
_BY_KEY = {
    "confirm": kit.Confirm,
    "filter": kit.ConversationFilter,
    "initial_option": kit.Option,
    "option_groups": kit.OptionGroup,
    "options": kit.Option,
    "style": kit.RichStyle,
}


def check(surface):
    """Raises if `blockkit` finds fault with a view, or with a message given `"type": "message"`."""
    _rebuilt(surface, None).build()


def _rebuilt(node, key):
    if isinstance(node, list):
        return [_rebuilt(each, key) for each in node]
    if not isinstance(node, dict):
        return node
    fields = {name: _rebuilt(value, name) for name, value in node.items()}
    kind = fields.pop("type", None)
    if kind in ("plain_text", "mrkdwn"):
        return kit.Text(type=kind, **fields)
    if kind == "number_input" and "initial_value" in fields:
        fields["initial_value"] = float(fields["initial_value"])
    return (_BY_TYPE[kind] if kind else _BY_KEY[key])(**fields)
