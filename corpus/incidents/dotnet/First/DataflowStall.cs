using System.Threading.Tasks.Dataflow;

namespace Service.Imports;

// Leak: one message matches no link of a dataflow block, and so blocks all the output behind it.
// Fix: link ImportPipeline._parse to a NullTarget as well.
[Scenario("dataflow-stall")]
sealed class DataflowStall : Scenario
{
    public override void Configure(WebApplicationBuilder builder) =>
        builder.Services.AddSingleton<ImportPipeline>();

    public override void Map(WebApplication app) =>
        app.MapGet("/import/{id}", (int id, ImportPipeline pipeline) => pipeline.Post(id));

    public override async Task Drive(Client client)
    {
        await client.Get("/import", 3000);
        await Task.Delay(500);
    }
}

sealed record ImportFile(bool Valid, List<Product> Rows);

sealed class ImportPipeline
{
    readonly TransformBlock<int, ImportFile> _parse =
        new(id => new ImportFile(id != 20, Product.Page(id, 40)));

    public ImportPipeline() =>
        _parse.LinkTo(new ActionBlock<ImportFile>(file => file.Rows.Clear()), file => file.Valid);

    public bool Post(int id) => _parse.Post(id);
}
