namespace Leaks;

sealed class Widget : Heavy
{
    public void OnChanged(object sender, EventArgs e) => Use();
}

sealed class Download : Heavy
{
    public void Abort() => Use();
}

sealed class Transfer : Heavy
{
    public void Abort() => Use();
}

sealed class Poller : Heavy
{
    public Timer Timer;

    public void Poll(object state) => Use();
}

sealed class RequestState : Heavy;

sealed class Settings
{
    public event EventHandler Changed;

    public void Change() => Changed?.Invoke(this, EventArgs.Empty);
}

static class Callbacks
{
    static readonly TimeSpan Day = TimeSpan.FromDays(1);

    static readonly Settings Settings = new();
    static readonly CancellationTokenSource Stopping = new(), Shutdown = new(), Closing = new();
    static readonly AsyncLocal<RequestState> Current = new();

    [Leak("event")]
    public static Expected Subscribe(bool fix)
    {
        Plant.Repeat(_ =>
        {
            var widget = new Widget();
            Settings.Changed += widget.OnChanged;
            if (fix)
                Settings.Changed -= widget.OnChanged;
        });
        return new("event-handlers", "Leaks.Widget", Plant.Count, "Leaks.Settings.Changed", "OnChanged");
    }

    [Leak("registration")]
    public static Expected Register(bool fix)
    {
        Plant.Repeat(_ =>
        {
            var registration = Stopping.Token.Register(new Download().Abort);
            if (fix)
                registration.Dispose();
        });
        return new("token-registrations", "Leaks.Download", Plant.Count, "Leaks.Callbacks.Stopping", "Abort");
    }

    [Leak("linked-source")]
    public static Expected Link(bool fix)
    {
        Plant.Repeat(_ =>
        {
            var linked = CancellationTokenSource.CreateLinkedTokenSource(Shutdown.Token);
            linked.Token.Register(new Transfer().Abort);
            if (fix)
                linked.Dispose();
        });
        return new("token-registrations", "System.Threading.CancellationTokenSource+Linked1CancellationTokenSource",
            Plant.Count, "Leaks.Callbacks.Shutdown");
    }

    [Leak("timer")]
    public static Expected StartTimers(bool fix)
    {
        Plant.Repeat(_ =>
        {
            var poller = new Poller();
            poller.Timer = new Timer(poller.Poll, null, Day, Day);
            if (fix)
                poller.Timer.Dispose();
        });
        return new("timers", "Leaks.Poller", Plant.Count, "Poll");
    }

    /// <summary>The twin has as many registrations: only their contexts are gone.</summary>
    [Leak("context")]
    public static Expected Capture(bool fix)
    {
        Plant.Repeat(_ =>
        {
            Current.Value = new RequestState();
            using (fix ? ExecutionContext.SuppressFlow() : (IDisposable)null)
                Closing.Token.Register(() => { });
        });
        Current.Value = null;
        return new("captured-context", "Leaks.RequestState", Plant.Count, "Leaks.RequestState");
    }
}
