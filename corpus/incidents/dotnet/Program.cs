// Usage: dotnet Service.dll SCENARIO
// Serves on a loopback port, sends itself one round of requests and prints a line of JSON. Each
// line on standard input starts another round, and the end of the input ends the process.
using System.Reflection;
using Service;

var scenarios = Assembly.GetExecutingAssembly().GetTypes()
    .Where(type => type.IsDefined(typeof(ScenarioAttribute)))
    .ToDictionary(type => type.GetCustomAttribute<ScenarioAttribute>()!.Name);
if (args.Length != 1 || !scenarios.TryGetValue(args[0], out var chosen))
{
    Console.Error.WriteLine("Scenarios: " + string.Join(' ', scenarios.Keys.Order()));
    return 2;
}

var scenario = (Scenario)Activator.CreateInstance(chosen)!;
var builder = WebApplication.CreateBuilder();
builder.WebHost.UseUrls("http://127.0.0.1:0");
builder.Logging.SetMinimumLevel(LogLevel.Warning);
builder.Services.AddHttpClient();
scenario.Configure(builder);

var app = builder.Build();
scenario.Map(app);
app.Start();

var client = new Client(app.Urls.First());
var rounds = 0;
do
{
    scenario.Drive(client).GetAwaiter().GetResult();
    Console.WriteLine($$"""{"rounds": {{++rounds}}}""");
}
while (Console.ReadLine() is not null);

GC.KeepAlive(app);
return 0;
