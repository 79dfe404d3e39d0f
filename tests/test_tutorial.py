from pages import follow


def test_the_tutorial_gives_the_output_that_it_shows(here):
    printed, shown = follow("docs/tutorial.md", here)

    assert len(shown) == 3
    assert printed == shown
