using Castle.DynamicProxy;

namespace Service.Repositories;

// Native: each request makes a ProxyGenerator, which emits an assembly that is never unloaded.
// Fix: use one ProxyGenerator for the process.
[Scenario("audited-repos")]
sealed class AuditedRepos : Scenario
{
    public override void Configure(WebApplicationBuilder builder) =>
        builder.Services.AddScoped(_ => new ProxyGenerator()
            .CreateInterfaceProxyWithTarget<ICustomers>(new Customers(), new AuditTrail()));

    public override void Map(WebApplication app) =>
        app.MapGet("/customer/{id}", (int id, ICustomers customers) => customers.NameOf(id));

    public override Task Drive(Client client) => client.Get("/customer", 1200, parallel: 2);
}

public interface ICustomers
{
    string NameOf(int id);
    bool Exists(int id);
}

sealed class Customers : ICustomers
{
    public string NameOf(int id) => $"Customer {id}";

    public bool Exists(int id) => id > 0;
}

sealed class AuditTrail : IInterceptor
{
    public void Intercept(IInvocation invocation) => invocation.Proceed();
}
