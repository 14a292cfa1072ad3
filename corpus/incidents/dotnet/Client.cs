namespace Service;

/// <summary>Sends requests to the process's own server, numbered across rounds.</summary>
sealed class Client(string address)
{
    readonly HttpClient http = new(new SocketsHttpHandler { UseProxy = false })
    {
        BaseAddress = new Uri(address),
        Timeout = Timeout.InfiniteTimeSpan,
    };
    int next;

    /// <summary>Requests PATH/N and waits for every answer, which must be a success.</summary>
    public Task Get(string path, int count, int parallel = 8) =>
        Parallel.ForAsync(0, count, new ParallelOptions { MaxDegreeOfParallelism = parallel },
            async (_, _) => await Send(path));

    /// <summary>Requests PATH/N one at a time, and accepts answers that are errors.</summary>
    public async Task Try(string path, int count)
    {
        for (var i = 0; i < count; i++)
            (await http.GetAsync($"{path}/{Interlocked.Increment(ref next)}")).Dispose();
    }

    /// <summary>Requests PATH/N without waiting for the answers.</summary>
    public void Start(string path, int count)
    {
        for (var i = 0; i < count; i++)
            _ = Send(path);
    }

    /// <summary>Waits for 200 answers, then keeps requests in flight until the end.</summary>
    public async Task Keep(string path, int parallel)
    {
        await Get(path, 200, parallel);
        _ = Get(path, int.MaxValue, parallel);
        await Task.Delay(300);
    }

    async Task Send(string path)
    {
        using var response = await http.GetAsync($"{path}/{Interlocked.Increment(ref next)}");
        response.EnsureSuccessStatusCode();
    }
}
