namespace Service;

/// <summary>Gives a scenario its name on the command line.</summary>
[AttributeUsage(AttributeTargets.Class)]
sealed class ScenarioAttribute(string name) : Attribute
{
    public string Name => name;
}

/// <summary>One incident: its services, its endpoints and one round of its traffic.</summary>
abstract class Scenario
{
    public virtual void Configure(WebApplicationBuilder builder) { }
    public abstract void Map(WebApplication app);
    public abstract Task Drive(Client client);

    /// <summary>Waits for background work, however slow the machine is.</summary>
    protected static async Task Until(Func<bool> done)
    {
        while (!done())
            await Task.Delay(20);
    }

    /// <summary>
    /// Waits until the calls have arrived, and then a second for them to block. It sleeps, because
    /// Task.Delay needs a free pool thread.
    /// </summary>
    protected static Task Stalled(Func<bool> arrived)
    {
        while (!arrived())
            Thread.Sleep(20);
        Thread.Sleep(1000);
        return Task.CompletedTask;
    }
}
