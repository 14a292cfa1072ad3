using Autofac;
using Autofac.Extensions.DependencyInjection;

namespace Service.Reports;

// Two leaks: disposable ReportBuilders are resolved from Autofac's root scope, which tracks them,
// and each LeaseKeeper starts a timer that nobody stops. Fixes: BeginLifetimeScope; dispose the
// timer.
[Scenario("two-leaks")]
sealed class TwoLeaks : Scenario
{
    public override void Configure(WebApplicationBuilder builder) =>
        builder.Host.UseServiceProviderFactory(new AutofacServiceProviderFactory(container =>
        {
            container.RegisterType<ReportRunner>().SingleInstance();
            container.RegisterType<ReportBuilder>();
            container.RegisterType<LeaseKeeper>().InstancePerLifetimeScope();
        }));

    public override void Map(WebApplication app) =>
        app.MapGet("/report/{id}", (ReportRunner runner, LeaseKeeper lease) =>
            runner.Run() + lease.Renewals);

    public override Task Drive(Client client) => client.Get("/report", 3000);
}

sealed class ReportRunner(Func<ReportBuilder> make)
{
    public int Run() => make().Rows.Count;
}

sealed class ReportBuilder : IDisposable
{
    public List<Product> Rows { get; } = Product.Page(1, 40);

    public void Dispose() => Rows.Clear();
}

sealed class LeaseKeeper
{
    readonly byte[] _ticket = new byte[8000];
    readonly Timer _timer;

    public LeaseKeeper() =>
        _timer = new Timer(Renew, null, TimeSpan.FromMinutes(1), TimeSpan.FromMinutes(1));

    public int Renewals => _ticket[0];

    void Renew(object? state) => _ticket[0]++;
}
