using System.Collections.Concurrent;

namespace Service.Farm;

// Healthy: a fixed number of worker threads wait for work on one empty queue.
[Scenario("print-farm")]
sealed class PrintFarm : Scenario
{
    readonly Spooler _spooler = new(workers: 128);

    public override void Map(WebApplication app) =>
        app.MapGet("/job/{id}", (int id) => _spooler.Submit(id));

    public override Task Drive(Client client) => client.Get("/job", 1000);
}

sealed class Spooler
{
    readonly BlockingCollection<int> _jobs = new(500);
    readonly Thread[] _workers;
    long _pages;

    public Spooler(int workers)
    {
        _workers = new Thread[workers];
        for (var i = 0; i < workers; i++)
        {
            _workers[i] = new Thread(Work) { IsBackground = true, Name = $"Spooler {i}" };
            _workers[i].Start();
        }
    }

    public void Submit(int job) => _jobs.Add(job);

    void Work()
    {
        foreach (var job in _jobs.GetConsumingEnumerable())
            Interlocked.Add(ref _pages, job % 7);
    }
}
