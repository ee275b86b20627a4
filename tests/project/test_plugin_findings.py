from headwater.model.settings import RunnerSettings
from headwater.project.plugins import plugin_findings


def test_the_parts_of_a_plugin_that_have_no_effect_are_named(tmp_path):
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins/broken.py").write_text("class (AirflowPlugin")
    (tmp_path / "plugins/site.py").write_text(
        "import not_installed\n"
        "class Site(AirflowPlugin):\n"
        "    macros = [shout]\n"
        "    flask_blueprints = []\n"
        "    appbuilder_views = [view]\n"
        "    listeners: list = [audit]\n"
    )
    found = plugin_findings(RunnerSettings(str(tmp_path / "dags"), str(tmp_path)))
    assert [(each.code, each.file, each.line) for each in found] == [
        ("ui-plugin", "../plugins/site.py", 5),
        ("listener", "../plugins/site.py", 6),
    ]
    assert "Site.appbuilder_views is ignored" in found[0].message
