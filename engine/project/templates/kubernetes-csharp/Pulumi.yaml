name: kubernetes-csharp
description: "An nginx Deployment and its Service, in C# (untried)"
runtime: dotnet
