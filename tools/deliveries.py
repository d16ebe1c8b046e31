"""Print examples/deliveries.csv, a courier's table in which every person, road and number is synthetic.

The phone numbers are from 010-597x to 010-599x, which Korea has not assigned.
"""

import csv
import random
import sys

from veu.kinds.vocabulary import load_word_lists

DISTRICTS = [
    *(
        "서울특별시 강남구",
        "서울특별시 송파구",
        "경기도 성남시 분당구",
        "서울특별시 마포구",
        "부산광역시 해운대구",
    ),
    *(
        "경기도 고양시 일산동구",
        "인천광역시 연수구",
        "대전광역시 유성구",
        "대구광역시 수성구",
        "제주특별자치도 제주시",
    ),
]
ITEMS = "도서 의류 생수 화장품 신발 과일 쌀 장난감 세제 커피 사료 이어폰".split()
ROAD_PREFIXES, ROAD_SUFFIXES = (
    "별 달 솔 꽃 샘 숲 들 빛 눈 봄".split(),
    "마루 내음 여울 누리 나래 모래 무리 오름".split(),
)
# First and last syllables of women's names, and of men's.
SYLLABLES = [
    ("지서민수은하예유혜미채소다현영정", "연윤은아희영진현민경원빈정주린숙"),
    ("민준지현성도동승재상영태정우진시", "준호우훈수현민석진원환혁철재욱규"),
]
CUSTOMER_COUNT, REPEAT_ORDER_COUNT = 2400, 600

rng, words = random.Random(1), load_word_lists("ko_KR")
roads = rng.sample(
    [prefix + suffix for prefix in ROAD_PREFIXES for suffix in ROAD_SUFFIXES], 8 * len(DISTRICTS)
)


def choose_by_rank(choices):
    """Return one of `choices` at random, with a weight that decreases with its index."""
    return rng.choices(choices, [1 / (rank + 3) for rank in range(len(choices))])[0]


def generate_customer() -> list[str]:
    """Return a random name, phone number and address."""
    (family,) = rng.choices(words["family"], [int(frequency) for frequency in words["family_per_thousand"]])
    (first_syllables, last_syllables), district = rng.choice(SYLLABLES), choose_by_rank(DISTRICTS)
    road = choose_by_rank(roads[DISTRICTS.index(district) :: len(DISTRICTS)])
    road += rng.choice(["로", "로", f"로{rng.randint(1, 40)}길"])
    unit = f"{rng.randint(1, 20)}0{rng.randint(1, 4)}호"
    unit = rng.choice([f"{rng.randint(101, 112)}동 {unit}"] * 2 + [unit])
    return [
        family
        + (first := choose_by_rank(first_syllables))
        + choose_by_rank(last_syllables.replace(first, "")),
        f"010-{rng.randint(5970, 5999)}-{rng.randrange(10_000):04}",
        f"{district} {road} {rng.randint(1, 400)}, {unit}",
    ]


customers = [generate_customer() for _ in range(CUSTOMER_COUNT)]
orders = customers + rng.choices(customers, k=REPEAT_ORDER_COUNT)
rng.shuffle(orders)
writer = csv.writer(sys.stdout, lineterminator="\n")
writer.writerow(["recipient", "phone", "address", "waybill", "item"])
for order, number in zip(orders, rng.sample(range(6 * 10**10, 7 * 10**10), len(orders)), strict=True):
    writer.writerow([*order, f"{number}{number % 7}", choose_by_rank(ITEMS)])
