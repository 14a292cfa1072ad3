using Nito.AsyncEx;

namespace Service.Loyalty;

// Hang: a method that holds an AsyncLock calls another that takes it, and the lock is not
// reentrant. Fix: do not call PointsLedger.BalanceAsync from PointsLedger.RedeemAsync.
[Scenario("loyalty-points")]
sealed class LoyaltyPoints : CountedScenario
{
    protected override void Map(IEndpointRouteBuilder routes)
    {
        var ledger = new PointsLedger();
        routes.MapGet("/earn/{id}", (int id) => ledger.EarnAsync(id % 10, 5));
        routes.MapGet("/redeem/{id}", (int id) => ledger.RedeemAsync(id % 10, 20));
    }

    public override async Task Drive(Client client)
    {
        await client.Get("/earn", 50);
        await Send(client, 1, "/redeem");
        await Send(client, 150, "/earn");
    }
}

sealed class PointsLedger
{
    readonly AsyncLock _mutex = new();
    readonly Dictionary<int, int> _points = [];

    public async Task EarnAsync(int member, int points)
    {
        using (await _mutex.LockAsync())
            _points[member] = _points.GetValueOrDefault(member) + points;
    }

    public async Task<int> BalanceAsync(int member)
    {
        using (await _mutex.LockAsync())
            return _points.GetValueOrDefault(member);
    }

    public async Task RedeemAsync(int member, int points)
    {
        using (await _mutex.LockAsync())
        {
            if (await BalanceAsync(member) >= points)
                _points[member] -= points;
        }
    }
}
