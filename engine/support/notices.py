"""Messages that the user must see at once and that belong to no operation, such as a device code for logging in.

They go to standard error unless a front end adds a handler to this logger. Any thread may send one.
"""

import logging

NOTICES = logging.getLogger("stackdeck.notices")
