using System.Diagnostics;
using System.Diagnostics.Metrics;
using System.Reactive.Disposables;
using System.Reactive.Subjects;
using Autofac;
using Castle.Windsor;
using Microsoft.Extensions.Primitives;
using Serilog.Context;
using Component = Castle.MicroKernel.Registration.Component;

namespace Libraries;

sealed class BehaviorSubscribers : Case
{
    readonly BehaviorSubject<int> _subject = new(0);

    public override void Handle(int request) => _subject.Subscribe(new Item().Notice);
}

sealed class AsyncSubscribers : Case
{
    readonly AsyncSubject<int> _subject = new();

    public override void Handle(int request) => _subject.Subscribe(new Item().Notice);
}

sealed class ReplaySubscribers : Case
{
    readonly ReplaySubject<int> _subject = new(1);

    public override void Handle(int request) => _subject.Subscribe(new Item().Notice);
}

sealed class SubscribersInUse : Case
{
    readonly Subject<int> _subject = new();
    readonly Dictionary<int, (Item Item, IDisposable Subscription)> _open = [];

    public override void Handle(int request)
    {
        if (_open.Remove(request - 1800, out var old))
            old.Subscription.Dispose();
        var item = new Item();
        _open[request] = (item, _subject.Subscribe(item.Notice));
    }
}

sealed class ReplayAll : Case
{
    readonly ReplaySubject<Item> _subject = new();

    public override void Handle(int request) => _subject.OnNext(new Item());
}

sealed class ReplayFull : Case
{
    readonly ReplaySubject<Item> _subject = new(1800);

    public override void Handle(int request) => _subject.OnNext(new Item());
}

sealed class Composite : Case
{
    readonly CompositeDisposable _all = [];

    public override void Handle(int request) => _all.Add(new Resource());
}

sealed class ConfigurationListeners : Case
{
    readonly IConfiguration _configuration = new ConfigurationBuilder().AddInMemoryCollection().Build();

    public override void Handle(int request) =>
        ChangeToken.OnChange(_configuration.GetReloadToken, new Item().Notice, 0);
}

sealed class DiagnosticSubscribers : Case
{
    readonly DiagnosticListener _listener = new("orders");

    public override void Handle(int request) => _listener.Subscribe(new Item().Notice);
}

sealed class MeterPerRequest : Case
{
    public override void Handle(int request)
    {
        var item = new Item();
        new Meter("orders").CreateObservableGauge("size", item.GetHashCode);
    }
}

sealed class PushedProperties : Case
{
    public override void Handle(int request) => LogContext.PushProperty("item", new Item());
}

sealed class TokenCallbacks : Case
{
    readonly CancellationTokenSource _stopping = new();

    public override void Handle(int request) => _stopping.Token.Register(new Item().Notice, null);
}

// A token keeps the nodes of disposed registrations for reuse.
sealed class TokenAfterPeak : Case
{
    readonly CancellationTokenSource _stopping = new();

    public override int Requests => 1;

    public override void Handle(int request) =>
        Enumerable.Range(0, 25_000).Select(_ => _stopping.Token.Register(() => { })).ToList()
            .ForEach(registration => registration.Dispose());
}

sealed class TimersThatFireOnce : Case
{
    sealed class Reminder : Item
    {
        readonly Timer _timer;

        public Reminder() => _timer = new Timer(Notice, null, 3_600_000, Timeout.Infinite);
    }

    public override void Handle(int request) => _ = new Reminder();
}

sealed class WindsorTransients : Case
{
    readonly IWindsorContainer _container =
        new WindsorContainer().Register(Component.For<Resource>().LifestyleTransient());

    public override void Handle(int request) => _container.Resolve<Resource>();
}

sealed class AutofacSingletons : Case
{
    readonly IContainer _container;

    public AutofacSingletons()
    {
        var builder = new ContainerBuilder();
        for (var i = 0; i < Requests; i++)
            builder.Register(_ => new Service()).Keyed<Service>(i).SingleInstance();
        _container = builder.Build();
    }

    sealed class Service() : Item(10_000), IDisposable
    {
        public void Dispose() { }
    }

    public override int Requests => 200;

    public override void Handle(int request) => _container.ResolveKeyed<Service>(request);
}
