"""Java programs on Pulumi's SDK. Gradle's tests need `gradle` on PATH, which CI doesn't install."""

import shutil
import subprocess
import textwrap
import zipfile

import pytest

from engine.model.errors import StackdeckError
from engine.model.plan import Request
from engine.model.values import Secret
from engine.programs.errors import OUTPUT_AS_STRING
from tests.support import languages
from tests.support.projects import changes

APP = "src/main/java/shop/App.java"
HEADER = """\
package shop;
import com.pulumi.*; import com.pulumi.core.*; import com.pulumi.resources.*; import java.nio.file.*;
public class App {
  static class Page extends ComponentResource {
    Page(String name, ComponentResourceOptions.Builder options) { super("shop:index:Page", name, options.build()); }
  }
  static String read(String name) {
    try { return Files.readString(Path.of(name)); } catch (Exception e) { throw new RuntimeException(e); }
  }
  public static void main(String[] args) { Pulumi.run(ctx -> { var options = ComponentResourceOptions.builder();
"""
PROGRAM = """
new Page("home", options);
var word = ctx.config().requireSecret("word");
ctx.export("word", word.applyValue(value -> { System.out.println("it is " + value); return value; }));
ctx.export("motd", Output.of(read("motd.txt")));
"""
GRADLE = """\
plugins { id "application" }
dependencies { implementation files(file("classpath").text.trim().split(":")) }
application { mainClass = "shop.App" }
"""

needs_gradle = pytest.mark.skipif(not shutil.which("gradle"), reason="needs gradle on PATH")


@pytest.fixture
def site(offline_shop, monkeypatch):
    languages.use("java", monkeypatch)
    (offline_shop.folder / "Pulumi.yaml").write_text("name: shop\nruntime: java\n")
    (offline_shop.folder / "pom.xml").write_text(languages.POM)
    (offline_shop.folder / "motd.txt").write_text("hello")
    (offline_shop.folder / APP).parent.mkdir(parents=True)
    return offline_shop


def write(site, program):
    """A program's own first line is line 11."""
    (site.folder / APP).write_text(HEADER + textwrap.dedent(program).lstrip("\n") + "\n}); } }\n")


async def error_of(site, program):
    write(site, program)
    [error] = (await site.stack.preview()).errors
    return error


def sdk_jars(site):
    """Ask Maven for the class path of the SDK."""
    command = ["mvn", "-o", "-q", "-B", "exec:exec", "-Dexec.executable=echo", "-Dexec.args=%classpath"]
    printed = subprocess.run(command, cwd=site.folder, capture_output=True, text=True, check=True).stdout
    return [each for each in printed.replace("\x1b[0m", "").strip().split(":") if each.endswith(".jar")]


@pytest.fixture(params=["maven", pytest.param("gradle", marks=needs_gradle)])
def built(request, site, home, monkeypatch):
    if request.param == "gradle":
        monkeypatch.setenv("GRADLE_USER_HOME", str(home / "gradle"))
        (site.folder / "classpath").write_text(":".join(sdk_jars(site)))
        (site.folder / "build.gradle").write_text(GRADLE)
        (site.folder / "pom.xml").unlink()
    return site


async def test_an_update_masks_secrets_and_its_sources_leave_out_what_the_build_writes(built):
    built.run("config", "set", "--secret", "word", "open-sesame")
    write(built, PROGRAM)

    plan = await built.preview()

    assert plan.new_outputs == {"word": Secret("open-sesame"), "motd": "hello"}
    assert [each.message for each in plan.diagnostics if "it is" in each.message] == ["it is [secret]"]
    assert [str(step.location) for step in plan.steps if step.urn.name == "home"] == [f"{APP}:11"]
    assert {APP, "src/main/java/shop/", "motd.txt"} <= plan.basis.sources.keys()
    assert not [
        path for path in plan.basis.sources if path.startswith(("target/", "build/", ".gradle/", "./"))
    ]

    (more := (built.folder / APP).with_name("More.java")).write_text("package shop;")
    with pytest.raises(StackdeckError, match="src/main/java/shop"):
        await built.stack.apply(plan)
    more.unlink()
    assert (await built.stack.apply(plan)).update.succeeded


async def test_a_compile_error_names_its_line(built):
    error = await error_of(built, "int size = missing;")

    assert error.headline.startswith(f"{APP}:11: cannot find symbol")


async def test_an_exception_names_its_line(site):
    error = await error_of(site, 'ctx.export("a", Output.of("http://" + Output.of("host")));')

    assert error.headline == f"{APP}:11: {OUTPUT_AS_STRING}"


async def test_missing_config_is_named_once(site):
    write(site, 'ctx.config().require("size");')

    [said] = [each for each in (await site.stack.preview()).diagnostics if "size" in each.message]

    assert said.missing_config == "shop:size"


async def test_a_create_that_is_left_out_is_refused_by_name(site):
    write(site, 'new Page("home", options);')

    [error] = (await site.stack.preview(Request(excludes=("**::home",)))).errors

    assert error.message.startswith('Page "home" is left out')


def test_yes_does_not_approve_a_create_that_the_plan_lacks(site):
    write(
        site,
        """
        var inputs = new ResourceArgs() { @com.pulumi.core.annotations.Import(name = "input") String input = "a"; };
        new CustomResource("pulumi:index:Stash", "unknown", inputs, CustomResourceOptions.Empty) {};
        if (!com.pulumi.deployment.Deployment.getInstance().isDryRun()) new Page("ex" + "tra", options);
        """,
    )

    done = site.run("up", "--yes", status=1)

    assert "the plan doesn't have this create" in done.stdout + done.stderr
    assert "extra" not in [each.urn.name for each in site.stack.snapshot().records]


async def test_a_missing_dependency_is_not_downloaded(site):
    site.edit("1.36.1", "0.0.404", "pom.xml")

    error = await error_of(site, "")

    assert error.hint == "Install it with `mvn compile exec:java -Dexec.skip`."


async def test_a_jar_runs_without_a_build_and_the_advised_alias_makes_a_move(site):
    jars = sdk_jars(site)
    (site.folder / "Pulumi.yaml").write_text(
        "name: shop\nruntime: {name: java, options: {binary: shop.jar}}\n"
    )

    def declare(name, options=""):
        write(site, f'new Page("{name}", options{options});')
        subprocess.run(["javac", "-cp", ":".join(jars), "-d", "out", APP], cwd=site.folder, check=True)
        with zipfile.ZipFile(site.folder / "shop.jar", "w") as jar:
            listed = "\n  ".join(jars)
            jar.writestr("META-INF/MANIFEST.MF", f"Main-Class: shop.App\nClass-Path: {listed}\n")
            for path in site.folder.glob("out/shop/*.class"):
                jar.write(path, f"shop/{path.name}")

    declare("home", '.parent(new ComponentResource("shop:index:Site", "site"))')
    await site.up()
    declare("start", '); new ComponentResource("shop:index:Site", "site"')
    plan = await site.preview()
    [warning] = [each for each in plan.diagnostics if "the option" in each.hint]
    assert "shop.jar" in plan.basis.sources

    declare(
        "start",
        warning.hint.partition(" the option ")[2] + '); new ComponentResource("shop:index:Site", "site"',
    )
    again = await site.preview()
    assert changes(again).keys() <= {"start"}
    assert {str(step.op) for step in again.steps} == {"same"}


@pytest.mark.parametrize(
    ("options", "said"),
    [("{binary: App.java}", "must be a .jar"), ("{use-executor: sbt}", '"sbt" is not supported')],
)
async def test_what_else_pulumi_can_run_is_refused_by_name(site, options, said):
    (site.folder / "pom.xml").unlink()
    (site.folder / "Pulumi.yaml").write_text(f"name: shop\nruntime: {{name: java, options: {options}}}\n")

    assert said in (await error_of(site, "")).message
