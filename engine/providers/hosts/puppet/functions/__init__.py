"""The functions of Puppet and of puppetlabs-stdlib, by topic."""

from engine.providers.hosts.puppet.functions import collections, control, conversion, formats, iteration, text

FUNCTIONS = {
    name: function
    for topic in (collections, control, conversion, formats, iteration, text)
    for name, function in topic.library.items()
}
