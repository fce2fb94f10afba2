from canonbot.matching.budget import Budget


def test_no_page_waits_for_the_budget_where_fetches_teach_nothing():
    budget = Budget(at_first=20, share=0.0)
    for site, fruitless in (("steady", 9), ("noisy", 2)):
        for _ in range(10):
            assert budget.spend_on_second_fetch(site)
        budget.charge(site, fruitless)
    assert not budget.may_come_back("steady")
    assert budget.may_come_back("noisy")
    assert budget.may_come_back("new")
