"""Expressions and templates give what Puppet 7 gives. tests/support/puppet_cases.yaml has its results."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from engine.model.errors import StackdeckError
from tests.support.puppet import CASES, ERROR, evaluate

# Facter can ask cloud metadata addresses, so Puppet gets no network but loopback, and no cloud facts.
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
SCRIPT = """
require 'facter'
Facter::OptionStore.blocked_facts = %w[az_metadata cloud ec2_metadata ec2_userdata gce]
require 'json'
require 'puppet_pal'
Puppet.initialize_settings(%w[confdir vardir codedir logdir rundir].flat_map { |each| ["--#{each}", ARGV[0]] })
results = Puppet::Pal.in_tmp_environment('cases', modulepath: [ARGV[1]], facts: {}) do |pal|
  pal.with_catalog_compiler do |compiler|
    JSON.parse(STDIN.read).map do |code|
      compiler.evaluate_string("with() || { #{code}\\n}")
    rescue StandardError
      ARGV[2]
    end
  end
end
puts JSON.generate(results)
"""


def ask_puppet(codes: list[str], folder: Path) -> list:
    if not (puppet := shutil.which("puppet")):
        pytest.skip("Puppet is not installed")
    if not (modules := Path(puppet).resolve().parents[1] / "share/puppet/modules").is_dir():
        pytest.skip("puppetlabs-stdlib is not installed")
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("a network and a PID namespace are not permitted")
    command = [*ISOLATED, "ruby", "-Eutf-8", "-e", SCRIPT, folder, modules, ERROR]
    done = subprocess.run(command, input=json.dumps(codes), capture_output=True, text=True, timeout=80)
    assert not done.returncode, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(("code", "expected"), CASES)
def test_we_give_the_recorded_result(code, expected):
    try:
        result = evaluate(code)
    except StackdeckError as error:
        result = ERROR if expected == ERROR else str(error)
    assert json.dumps(result) == json.dumps(expected)


@pytest.mark.slow
def test_puppet_gives_the_recorded_results(tmp_path):
    assert ask_puppet([code for code, _ in CASES], tmp_path) == [expected for _, expected in CASES]
