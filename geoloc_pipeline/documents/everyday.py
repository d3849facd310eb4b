"""English words that shops and streets are often named after, and words that say what sort of place a name is."""

from functools import cache

import polars as pl

from geoloc_pipeline.documents.words import normal_names

STREET_TYPES = "st|ave|rd|blvd|dr|ln|pl|ct|ter|pkwy|hwy|way"
PLACE_TYPES = (
    "university|college|station|(?:subway|railway|train|bus) station|district|area|neighbou?rhood|building|museum|"
    "hospital|(?:international )?airport|hotel|restaurant|cafe|mall|center|i{1,3}|iv"
)
INSTITUTIONS = "university|college|institute|hospital|museum|airport|center"

_EVERYDAY = """
a about above access across after air all also am an and any apartment apt are area around art at available away
ac ba bd br dj dvd fyi hd hq id lg ny ok pc pm tv uk us usa usb wc
baby back bagel bakery balcony bank bar base basement bath bathroom bay be beach beautiful beauty bed bedroom beer
best better between big bike bistro black block blue board book both box bread break breakfast brick bridge bright
brown building burger bus business but by cafe call campus can car care center central charm cheap check chicken
church circle city class classic clean cleaner close club coffee college come comfort common community company
convenience cook cool corner cottage country court cozy cream cross cup cut day deck deli design diner dining dinner
district do dog door double down dream drink drive east easy eat elevator end enjoy entrance escape essential
everything express fair family famous far farm fast feel field find fine fire fish fit fitness flat floor flower food
foot for forest fountain free fresh friend friendly from front full fun gallery game gap garage garden gas gate get
gift glass go gold good grand great green grill grocery ground group guest gym hair hall happy harbor have health
heart heaven hello help here high highway hill historic history holiday home hope hospital host hot hotel hour house
i ice if in independent inn international is island it joy just key king kitchen lake land lane large laundry left
level library life light like line link little live living lobby local location loft long look lot lounge love low
lunch luxury main mall market me medical meet middle mile minute modern more morning museum music my national natural
nature near neighborhood nest new next nice night no north not now oasis ocean of off office old on one only open or
orange other our out over paradise park parking pass path patio peace people perfect pharmacy pier pizza place play
playground plaza please plus point police pond pool porch post premium prime private pub public pure queen quick quiet
rail real red relax rent residence rest restaurant retreat ride right river road rock roof rooftop room run safe salon
school sea season second service shop shopping short shower side silver simple sleep small smart snack so social south
spa space special sport spot spring square staple star state station stay step stone stop store story street studio
style subway suite summer sun sunny sunset super supermarket sweet table taste tea tennis terminal terrace that the
theater there this three time to top tower town track trail train transit travel tree two union unit university up
urban us valley view village visit walk wall warm wash water waterfront way we welcome well west white window wine
winter with wood work world yard year yes yoga you your zoo
"""


@cache
def everyday_words() -> list[str]:
    """In normal form. The corpus adds to them: see `documents.names`."""
    return normal_names(pl.Series(_EVERYDAY.split())).unique().sort().to_list()
