using System.Xml.Serialization;

namespace Service.Invoices;

// Leak: this constructor of XmlSerializer emits an assembly at each call, and none is ever
// unloaded. Fix: make the serializer once.
[Scenario("xml-assemblies")]
sealed class XmlAssemblies : Scenario
{
    public override void Map(WebApplication app) => app.MapGet("/invoice/{id}", (int id) =>
    {
        using var text = new StringWriter();
        var serializer = new XmlSerializer(typeof(Invoice), new XmlRootAttribute("invoice"));
        serializer.Serialize(text, new Invoice { Number = id });
        return text.ToString();
    });

    public override Task Drive(Client client) => client.Get("/invoice", 1200, parallel: 2);
}

public sealed class Invoice
{
    public int Number { get; set; }
    public string Customer { get; set; } = "Customer";
    public List<string> Lines { get; set; } = ["One line"];
}
