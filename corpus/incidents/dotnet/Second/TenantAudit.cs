using System.Collections.Concurrent;
using MediatR;

namespace Service.Auditing;

// Leak: a MediatR handler appends to a list for each of twelve tenants, of which only the last 20
// entries are ever read. Fix: trim the lists of AuditTrail._byTenant.
[Scenario("tenant-audit")]
sealed class TenantAudit : Scenario
{
    public override void Configure(WebApplicationBuilder builder) => builder.Services
        .AddSingleton<AuditTrail>()
        .AddMediatR(mediator => mediator.RegisterServicesFromAssemblyContaining<AuditTrail>());

    public override void Map(WebApplication app)
    {
        app.MapGet("/edit/{id}", (int id, IMediator mediator) =>
            mediator.Publish(new ProductsEdited($"tenant-{id % 12}", Product.Page(id, 8))));
        app.MapGet("/recent/{id}", (int id, AuditTrail trail) => trail.Recent($"tenant-{id % 12}"));
    }

    public override async Task Drive(Client client)
    {
        await client.Get("/edit", 3000);
        await client.Get("/recent", 24);
    }
}

sealed record ProductsEdited(string Tenant, List<Product> Products) : INotification;

sealed record AuditEntry(DateTime At, string Sku, string Change);

sealed class AuditHandler(AuditTrail trail) : INotificationHandler<ProductsEdited>
{
    public Task Handle(ProductsEdited edit, CancellationToken cancel)
    {
        foreach (var product in edit.Products)
            trail.Append(edit.Tenant, new(DateTime.UtcNow, product.Sku, Text.Of(product.Id, 400)));
        return Task.CompletedTask;
    }
}

sealed class AuditTrail
{
    readonly ConcurrentDictionary<string, List<AuditEntry>> _byTenant = new();

    public void Append(string tenant, AuditEntry entry)
    {
        var entries = _byTenant.GetOrAdd(tenant, _ => []);
        lock (entries)
            entries.Add(entry);
    }

    public AuditEntry[] Recent(string tenant)
    {
        if (!_byTenant.TryGetValue(tenant, out var entries))
            return [];
        lock (entries)
            return entries.TakeLast(20).ToArray();
    }
}
