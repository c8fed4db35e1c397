"""A sentence's values stay text, in Slack and in the console."""

from hgateway_bot.blockkit.blocks import markup
from hgateway_present.sentences import Label, listed, person, say
from hgateway_server.console.markup import words


def test_a_value_is_never_read_as_a_mention_a_tag_or_a_template():
    said = say("**{}** by {}: {}", "No", person("U1"), "<@U2> &amp;\n**{}** <b>")

    assert markup(said) == "*No* by <@U1>: &lt;@U2&gt; &amp;amp; `**{}**` &lt;b&gt;"
    assert words(said) == (
        '<strong>No</strong> by <span class="mention">@U1</span>: '
        "&lt;@U2&gt; &amp;amp; **{}** &lt;b&gt;"
    )


def test_the_console_shows_slacks_marks_as_they_were_written():
    said = say("{}: {}", Label("*a*"), "rm *old* files")

    assert words(said) == "<strong>*a*</strong>: rm *old* files"


def test_a_long_list_counts_the_rest():
    assert markup(listed([*map(person, "ABCD")], most=3)) == "<@A>, <@B> and 2 more"
