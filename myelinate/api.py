"""Every viewset of the JSON API. Where two paths overlap, the earlier one wins."""

from accounts.api.admin_routes import Administration
from episodes.api import Agents, Episodes, Recalls
from governance.api import Changesets, SkillChanges
from learning.api import Learning
from memories.api import Memories
from skills.api import Skills

VIEWSETS = (
    Recalls,
    Episodes,
    Memories,
    SkillChanges,
    Skills,
    Changesets,
    Agents,
    Learning,
    Administration,
)
