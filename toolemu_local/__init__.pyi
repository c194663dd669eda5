from .api import diff as diff, evaluate as evaluate, run as run
from .calibration.api import calibrate as calibrate
from .episode.environment import EpisodeEndedError as EpisodeEndedError
from .errors import ToolEmuError as ToolEmuError
from .runs.replay import replay as replay
from .sandbox.sandbox import Sandbox as Sandbox
from .suites.loading import load_suite as load_suite
from .suites.records import Case as Case, Suite as Suite
from .version import __version__ as __version__
