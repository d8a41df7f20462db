from engine.model.plan import Op, Step
from engine.model.record import Record
from engine.model.urn import Urn
from engine.planning.consent import ALL, with_answer_all

DB = Record(Urn.of("dev", "shop", "cloud:index:Thing", "db"), True, "db")
CREATE, DELETE = Step(Op.CREATE, DB.urn, new=DB), Step(Op.DELETE, DB.urn, DB)


async def test_all_covers_later_steps_but_never_a_risky_one():
    answers, asked = iter(["yes", ALL, "yes", ALL]), []

    async def ask(step, offer_all):
        asked.append((step.op, offer_all))
        return next(answers)

    approves = with_answer_all(ask)
    given = [await approves(step) for step in (CREATE, CREATE, CREATE, DELETE, CREATE, DELETE)]
    assert given == [True, True, True, True, True, False]
    assert asked == [(Op.CREATE, True), (Op.CREATE, True), (Op.DELETE, False), (Op.DELETE, False)]
