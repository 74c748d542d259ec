"""The name, terms and citation of each source's dataset."""

from dataclasses import dataclass, replace

from browseflow.schemas.manifest import Manifest

PROJECT_PAPER = (
    "Pang, Zhang, Ma, Yue, Chen and Xu. BrowseFlow: Sparse Event Flow Matching for Generative "
    "User Simulation. arXiv:2610.41374."
)
LICENCE_URLS = {
    "cc-by-4.0": "https://creativecommons.org/licenses/by/4.0/",
    "cc-by-sa-4.0": "https://creativecommons.org/licenses/by-sa/4.0/",
}


@dataclass(frozen=True)
class Credit:
    title: str
    licence: str = "unknown"  # the Hub's identifier
    citation: str = ""  # of the raw log


CREDITS = {
    "taobao": Credit("TaobaoBrowse"),
    "kuairand": Credit(
        "KuaiRand-Like",
        "cc-by-sa-4.0",
        "Gao, Li, Zhang, Chen, Li, Lei, Jiang and He. KuaiRand: An Unbiased Sequential "
        "Recommendation Dataset with Randomly Exposed Videos. CIKM 2022. "
        "doi:10.1145/3511808.3557624.",
    ),
    "adserp": Credit(
        "AdSERP browsing sessions",
        "cc-by-4.0",
        "Latifzadeh, Gwizdka and Leiva. A Versatile Dataset of Mouse and Eye Movements on Search "
        "Engine Results Pages. SIGIR 2025. doi:10.1145/3726302.3730325.",
    ),
    "custom": Credit("Browsing sessions"),
}
TAOBAO_ADS = "Alibaba. Ali_Display_Ad_Click. Tianchi dataset 56, tianchi.aliyun.com/dataset/56."


def credit(manifest: Manifest) -> Credit:
    known = CREDITS.get(manifest.source, CREDITS["custom"])
    if manifest.synthetic:
        return Credit(f"{known.title} (synthetic)")
    if manifest.source == "taobao" and manifest.positions == "derived":
        return replace(known, title="TaobaoBrowse (display ads)", citation=TAOBAO_ADS)
    return known
