from . import io as io
from . import metrics as metrics
from . import plots as plots
from . import reference as reference
from . import texture as texture
from ._errors import InputError as InputError
from ._fusion.insight import agreement as agreement
from ._fusion.insight import disagreement as disagreement
from ._fusion.insight import kept as kept
from ._fusion.insight import pairwise_jaccard as pairwise_jaccard
from ._fusion.insight import simple_weights as simple_weights
from ._fusion.insight import staple_rates as staple_rates
from ._fusion.insight import winner as winner
from ._fusion.medoid import medoid as medoid
from ._fusion.staple import StapleRates as StapleRates
from ._fusion.votes import arithmetic_vote as arithmetic_vote
from ._fusion.votes import hybrid_vote as hybrid_vote
from ._fusion.votes import simple as simple
from ._fusion.votes import staple as staple
from ._fusion.votes import topological_vote as topological_vote
from ._fusion.votes import weighted_vote as weighted_vote
from ._pipeline.fuse_files import fuse_files as fuse_files
from ._runtime import build_info as build_info
from ._runtime import use_instruction_set as use_instruction_set
from ._tuning.recipe import Recipe as Recipe
from ._tuning.search import tune as tune

__version__: str
